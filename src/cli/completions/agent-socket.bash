_agent_socket() {
  # bash splits a word at = and :, so join the pieces that no space parts.
  local rest=${COMP_LINE:0:COMP_POINT} words=('') piece
  for piece in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
    [[ $rest == [[:space:]]* ]] && words+=('')
    rest=${rest#"${rest%%[![:space:]]*}"}
    words[-1]+=${rest:0:${#piece}}
    rest=${rest:${#piece}}
  done

  local answer
  mapfile -t answer < <(command agent-socket completions bash --offer -- "${words[@]:1}" 2>/dev/null)
  COMPREPLY=()
  case ${answer[0]-} in
    paths) compopt -o default ;;
    folders) compopt -o dirnames ;;
    programs) compopt -o filenames; mapfile -t COMPREPLY < <(compgen -c -- "$2") ;;
    words) COMPREPLY=("${answer[@]:1}") ;;
  esac
}
complete -F _agent_socket agent-socket
