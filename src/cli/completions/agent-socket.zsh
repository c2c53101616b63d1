#compdef agent-socket
_agent-socket() {
  local -a answer offers
  answer=(${(f)"$(command agent-socket completions zsh --offer -- "${(@)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
  offers=("${(@)answer[2,-1]}")

  compset -P 1 '--*='
  case $answer[1] in
    paths) _files ;;
    folders) _path_files -/ ;;
    programs) _command_names -e ;;
    words) _describe agent-socket offers ;;
  esac
}

# From a folder of $fpath, this file is itself the function's first call.
if [[ $funcstack[1] == _agent-socket ]]; then
  _agent-socket
else
  compdef _agent-socket agent-socket
fi
