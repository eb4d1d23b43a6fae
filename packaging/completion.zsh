#compdef consistency-check
# Options and operators come from the program itself.
local -a subcommands=(ops contexts init validate schema power hunt shrink module simulate merge)
local -a command=(${subcommands[(r)${(b)words[2]}]})
(( CURRENT > 2 )) || command=()

if [[ $words[CURRENT-1] == --(format|skip) ]]; then
  compadd $($words[1] $command --help | sed -nE "s/^ +$words[CURRENT-1] ([a-z|]+).*/\\1/p" | tr '|' ' ')
elif [[ $words[CURRENT-1] == --tolerance ]]; then
  compadd derived mxnet pytorch
elif [[ $PREFIX == -* ]]; then
  compadd -- $($words[1] $command --help | grep '^  -' | grep -oE -- '--[a-z-]+' | sort -u)
elif [[ $command == (ops|init) ]]; then
  compadd $($words[1] ops | grep -xE '[a-z0-9_]+')
else
  (( CURRENT > 2 )) || compadd $subcommands
  _files
fi
