//! A real terminal for the command to run on, at which a test types.

use crate::common::{LONG, Place, fixture, python, stdout_of};
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;

pub struct Terminal {
    /// The command's.
    pub pid: u32,
    pub path: String,
    emulator: Child,
    output: Receiver<Vec<u8>>,
    /// What was shown after the last text that was expected.
    unread: String,
    modes_at_start: String,
}

impl Terminal {
    /// Runs `agent-socket` with these arguments.
    pub fn open(place: &Place, args: &[&str]) -> Self {
        // An ordinary user may not be able to read the fixture where it is.
        let script = place.write("terminal.py", fs::read(fixture("terminal.py")).unwrap());
        let command = place.command(args);

        let mut emulator = place.bare_command(python());
        emulator.arg(script).arg(command.get_program());
        emulator.args(command.get_args());
        emulator.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut emulator = emulator.spawn().unwrap();

        let mut screen = BufReader::new(emulator.stdout.take().unwrap());
        let mut first_line = String::new();
        screen.read_line(&mut first_line).unwrap();
        let (pid, path) = first_line.trim().split_once(' ').unwrap();

        let mut terminal = Self {
            pid: pid.parse().unwrap(),
            path: path.into(),
            emulator,
            output: read_in_background(screen),
            unread: String::new(),
            modes_at_start: String::new(),
        };
        // Not the defaults, so that a test can tell these from a new terminal's.
        terminal.stty("rows 31 cols 97 erase ^H");
        terminal.modes_at_start = terminal.stty("-g");
        terminal.press("\r");
        terminal
    }

    pub fn press(&mut self, keys: &str) {
        let keyboard = self.emulator.stdin.as_mut().unwrap();
        keyboard.write_all(keys.as_bytes()).unwrap();
    }

    pub fn hang_up(&mut self) {
        drop(self.emulator.stdin.take());
    }

    /// Waits for the text, and returns what was shown before it.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> String {
        loop {
            if let Some((before, after)) = self.unread.split_once(text) {
                let before = before.to_owned();
                self.unread = after.to_owned();
                return before;
            }

            let Ok(bytes) = self.output.recv_timeout(LONG) else {
                panic!("{text:?} was not shown after:\n{:?}", self.unread);
            };
            self.unread.push_str(&String::from_utf8_lossy(&bytes));
        }
    }

    /// Waits for the command's end, checks its code and that the terminal is as it was, and returns
    /// what was shown last.
    #[track_caller]
    pub fn expect_exit(&mut self, code: i32) -> String {
        let shown = self.expect("[exit ");
        assert_eq!(self.expect("]"), code.to_string(), "{shown}");
        assert!(self.has_its_usual_modes());
        shown
    }

    pub fn has_its_usual_modes(&self) -> bool {
        self.stty("-g") == self.modes_at_start
    }

    pub fn stty(&self, settings: &str) -> String {
        let mut stty = Command::new("stty");
        stdout_of(stty.args(["-F", &self.path]).args(settings.split(' ')))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // The kernel then hangs the terminal up, which ends the command.
        let _ = self.emulator.kill();
        let _ = self.emulator.wait();
    }
}

fn read_in_background(mut screen: impl Read + Send + 'static) -> Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(count @ 1..) = screen.read(&mut buffer) {
            let _ = sender.send(buffer[..count].to_vec());
        }
    });
    receiver
}
