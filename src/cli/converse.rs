//! `codex` and `acp`.

use super::args::Args;
use super::configure::{host_builder, load_config};
use super::exit::Exit;
use super::inert::inert;
use super::output::{print, say};
use super::session::{CallLines, Session};
use crate::agents::{self, Prompt, TurnEnd};
use crate::config::Config;
use crate::error::{Context, Error, Result};
use crate::outcome::FailureKind;
use crate::{Host, HostBuilder, Program};
use std::io::IsTerminal;
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::time::Duration;

type Assemble<'a> = Box<dyn FnOnce() -> Result<HostBuilder> + 'a>;
type Run<'a> = Box<dyn FnOnce(&Host, &mut Prompt) -> Result<TurnEnd> + 'a>;

const STALL_SECONDS: f64 = 900.0;

#[cfg(feature = "codex")]
pub(super) fn codex(args: Args) -> Result<Exit> {
    use agents::codex::Options;
    let (task, config) = begin(&args)?;
    let mut program = Program::new(args.path("--codex").unwrap_or("codex".into()));
    let path = program.resolve().map_err(|error| {
        error.help("install Codex with `npm install -g @openai/codex`, or name it with --codex")
    })?;
    let home = agents::codex_home::CodexHome::prepare()?;
    let homes = [home.users.clone(), home.ours.clone()];
    let options = Options {
        program,
        home,
        model: args.text("--model")?,
        overrides: args.all("-c").map(Into::into).collect(),
    };
    let assemble = || {
        host_builder(&config, |sandbox| {
            sandbox.options.programs.push(path.clone());
            sandbox.options.private.extend(homes.clone());
            sandbox.options.needs_no_python = true;
        })
    };
    converse(
        &args,
        &config,
        task,
        Box::new(assemble),
        Box::new(|host, prompt| agents::codex::run(host, prompt, options)),
    )
}

#[cfg(feature = "acp")]
pub(super) fn acp(args: Args) -> Result<Exit> {
    use std::path::{Path, PathBuf};
    let (task, mut config) = begin(&args)?;
    let (name, arguments) = args
        .rest
        .split_first()
        .ok_or_else(|| args.mistake("acp needs the agent's command line"))?;
    let mut agent = Program::new(name).args(arguments);
    let (shim, mut programs) = (std::env::current_exe()?, vec![agent.resolve()?]);
    programs.extend(
        arguments
            .iter()
            .map(PathBuf::from)
            .filter(|script| script.is_absolute() && script.is_file())
            .chain([shim.clone()]),
    );
    let workspace = config.workspace().canonicalize().context(format_args!(
        "cannot use the workspace {}",
        config.workspace().display()
    ))?;
    let label = format!(
        "acp-{}",
        Path::new(name)
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
    );
    let state = args.path("--state").map_or_else(
        || agents::state_folder(&label, &workspace),
        agents::make_private,
    )?;

    let bridge = config.model_bridge.take().map(|given| {
        let bridge =
            crate::net::bridge::Bridge::new(given.port.get(), &given.upstream, &given.key_env)
                .context("modelBridge")?;
        config.env.insert(given.key_env, bridge.placeholder.clone());
        Ok::<_, Error>(bridge)
    });
    let bridge = bridge.transpose()?;
    let key = bridge
        .as_ref()
        .map(|bridge| bridge.key.clone())
        .unwrap_or_default();
    let assemble = || {
        let host = host_builder(&config, |sandbox| {
            (
                sandbox.options.programs,
                sandbox.options.home,
                sandbox.options.needs_no_python,
            ) = (programs.clone(), Some(state.clone()), true)
        });
        host.map(|host| host.secret(key))
    };
    let run = |host: &Host, prompt: &mut Prompt| {
        let _bridge = bridge
            .zip(host.gate().local())
            .map(|(bridge, sandbox)| {
                agents::acp::start_bridge(bridge, sandbox).context("modelBridge")
            })
            .transpose()?;
        agents::acp::run(host, prompt, &agent, &shim)
    };
    converse(&args, &config, task, Box::new(assemble), Box::new(run))
}

fn begin(args: &Args) -> Result<(String, Config)> {
    let (task, config) = (
        args.text("-p")?
            .ok_or_else(|| args.mistake("a prompt is needed"))?,
        load_config(args)?,
    );
    config.is_local().then_some((task, config)).ok_or_else(|| {
        Error::invalid("this agent needs a local sandbox: a workspace, and no \"via\"")
    })
}

fn converse(
    args: &Args,
    config: &Config,
    task: String,
    assemble: Assemble,
    run: Run,
) -> Result<Exit> {
    let stall = args
        .text("--stall")?
        .map_or(Some(STALL_SECONDS), |seconds| seconds.parse().ok())
        .filter(|seconds| *seconds > 0.0);
    let stall = Duration::from_secs_f64(
        stall
            .ok_or_else(|| args.mistake("--stall takes a number of seconds"))?
            .min(1e9),
    );
    let resume = args.text("--resume")?;
    let session = Session::start(args, config, CallLines::Shown, assemble)?;
    let gate = session.host.gate();
    let open = |path: &std::path::Path| {
        let open = || {
            Ok(std::fs::File::options()
                .append(true)
                .create(true)
                .mode(0o600)
                .open(path)?)
        };
        // Such as /dev/stderr, which is not ours to hide.
        let is_stream = path.metadata().is_ok_and(|facts| !facts.is_file());
        gate.local()
            .filter(|_| !is_stream)
            .map_or_else(open, |local| local.open_hidden(path, open))
    };
    let trace = args
        .path("--trace")
        .map(|path| open(&path).context(format_args!("cannot use the trace {}", path.display())))
        .transpose()?;
    let mut prompt = Prompt::new(
        gate,
        task,
        stall,
        trace,
        session.signals.as_fd().try_clone_to_owned()?,
    )?;
    prompt.resume = resume;

    let ran = run(&session.host, &mut prompt);
    let finished = prompt.finish(&ran.clone().unwrap_or_else(TurnEnd::from));
    // A terminal gets no escapes from the agent. A pipe gets its text as it is.
    let lines = prompt.text.lines().map(|line| {
        if std::io::stdout().is_terminal() {
            line.split('\t').map(inert).collect::<Vec<_>>().join("\t")
        } else {
            line.into()
        }
    });
    let printed = if prompt.text.is_empty() {
        Ok(())
    } else {
        print(lines.collect::<Vec<_>>().join("\n"))
    };
    prompt
        .conversation
        .inspect(|conversation| say(format_args!("conversation: {}", inert(conversation))));
    let (code, complaint) = match ran? {
        TurnEnd::Completed => (Exit::FINISHED, None),
        TurnEnd::Failed(FailureKind::Limit, cause) => {
            (Exit::LIMIT, Some(format!("error: {cause}")))
        }
        TurnEnd::Failed(_, cause) | TurnEnd::Unknown(cause) => {
            (Exit::INFRASTRUCTURE, Some(format!("error: {cause}")))
        }
        TurnEnd::Cancelled(cause) => (
            Exit::ABORTED,
            session.quiet.then(|| format!("aborted: {cause}")),
        ),
        TurnEnd::Interrupted => (Exit::LIMIT, Some("interrupted".into())),
    };
    complaint.into_iter().for_each(say);
    finished
        .and(printed)
        .map_err(|error| Error::sandbox(error.to_string()))
        .map(|()| code)
}
