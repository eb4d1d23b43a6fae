# Options and operators come from the program itself.
# shellcheck shell=bash
_consistency_check() {
  local tool=$1 word=$2 before=$3 command=${COMP_WORDS[1]} words=
  local commands=" ops contexts init validate schema power hunt shrink module simulate merge "
  [[ $commands == *" $command "* && $COMP_CWORD -gt 1 ]] || command=

  if [[ $before == --format || $before == --skip ]]; then
    words=$("$tool" ${command:+"$command"} --help | sed -nE "s/^ +$before ([a-z|]+).*/\\1/p" | tr '|' ' ')
  elif [[ $before == --tolerance ]]; then
    words="derived mxnet pytorch"
  elif [[ $word == -* ]]; then
    words=$("$tool" ${command:+"$command"} --help | grep '^  -' | grep -oE -- '--[a-z-]+' | sort -u)
  elif [[ $command == ops || $command == init ]]; then
    words=$("$tool" ops | grep -xE '[a-z0-9_]+')
  elif ((COMP_CWORD == 1)); then
    words="$commands"
    compopt -o plusdirs 2>/dev/null
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _consistency_check consistency-check
