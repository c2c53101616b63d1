function __agent_socket_ask
    set -l words (commandline -opc)
    set -l last (commandline -ct)
    command agent-socket completions fish --offer -- $words[2..] "$last" 2>/dev/null
end

function __agent_socket_offers
    set -l answer (__agent_socket_ask)
    set -l last (commandline -ct)
    set -l flag (string match -r -- '^--[a-z-]+=' "$last")
    set -l value (string replace -r -- '^--[a-z-]+=' '' "$last")

    set -l offers $answer[2..]
    switch "$answer[1]"
        case folders
            set offers (__fish_complete_directories "$value" '')
        case programs
            # fish would run a substitution that stands in a command's place.
            string match -qr -- '^[\w.+-]*$' "$value"
            and set offers (complete -C "$value")
    end
    string join \n -- "$flag"$offers
end

complete -c agent-socket -e
complete -c agent-socket -f -a '(__agent_socket_offers)'
complete -c agent-socket -F -n 'contains -- paths (__agent_socket_ask)[1]'
