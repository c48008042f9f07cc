# Completion for gpubridge in fish. The command itself says what may come next.

function __gpubridge_complete
    set -l words (commandline --tokenize --current-process --cut-at-cursor)
    set -l word (commandline --current-token --cut-at-cursor | string unescape)
    set -l program (string replace --regex '^~' -- $HOME $words[1])
    set -e words[1]
    for line in ($program --complete $words "$word" 2>/dev/null </dev/null)
        set -l fields (string split \t -- $line)
        set -l path (string sub --start (math (string length -- $fields[2]) + 1) -- "$word")
        switch $fields[1]
            case word part
                printf '%s\t%s\n' $fields[2] $fields[3]
            case files
                string join \n -- $fields[2](__fish_complete_path "$path")
            case folders
                string join \n -- $fields[2](__fish_complete_directories "$path")
        end
    end
end

complete --command gpubridge --no-files --arguments '(__gpubridge_complete)'
