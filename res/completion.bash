# Bash completion for circle-shaper. The flags come from its --help and --list_rewrites.
_circle_shaper() {
  local word=${COMP_WORDS[COMP_CWORD]}
  [[ $word == -* ]] || return 0
  local flags
  flags=$("$1" --help | sed -nE 's/^  (-[a-zA-Z],)?(--[A-Za-z0-9_]+).*/\2/p')
  flags+=" $("$1" --list_rewrites | sed -nE 's/^\| .(--[a-z0-9_]+).*/\1/p')"
  mapfile -t COMPREPLY < <(compgen -W "-O1 -O2 $flags" -- "$word")
}
complete -o default -F _circle_shaper circle-shaper
