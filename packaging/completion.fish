# Options and operators come from the program itself.
function __consistency_check_help
    set -l command (string match -r '^(?:ops|init|validate|power|hunt|shrink|module|simulate|merge)$' -- (commandline -opc)[2])
    consistency-check $command --help
end

function __consistency_check_options
    __consistency_check_help | grep '^  -' | grep -oE -- '--[a-z-]+'
end

function __consistency_check_choices -a option
    __consistency_check_help | string replace -rf -- "^ +$option ([a-z|]+).*" '$1' | string split '|'
end

complete -c consistency-check -n __fish_use_subcommand -a 'ops contexts init validate schema power hunt shrink module simulate merge'
complete -c consistency-check -n 'string match -q -- "-*" (commandline -ct)' -a '(__consistency_check_options)'
complete -c consistency-check -n '__fish_seen_subcommand_from ops init' -f -a '(consistency-check ops | grep -xE "[a-z0-9_]+")'
complete -c consistency-check -l format -x -a '(__consistency_check_choices --format)'
complete -c consistency-check -l tolerance -x -a 'derived mxnet pytorch'
complete -c consistency-check -l skip -x -a '(__consistency_check_choices --skip)'
