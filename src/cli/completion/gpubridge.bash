# Completion for gpubridge in bash, on top of bash-completion. The command itself says what may
# come next.
# shellcheck shell=bash

_gpubridge() {
  # shellcheck disable=SC2034 # _init_completion sets all four
  local cur prev words cword
  _init_completion -n =: || return
  local typed=("${words[@]:1:cword-1}" "$cur") kind text
  # Readline replaces only $2, which is what follows the last = or : or an opening quote.
  local kept=${cur%"$2"} quote=${cur//[^\"\']/}
  while IFS=$'\t' read -r kind text _; do
    case $kind in
      word | part)
        text=${text#"${kept//[\"\'\\]/}"}
        [[ $quote ]] || { printf -v text %q "$text" && text=${text//\\,/,}; }
        COMPREPLY+=("$text")
        [[ $kind == word ]] || compopt -o nospace
        ;;
      files) cur=${cur#"$text"} _filedir ;;
      folders)
        if [[ $text ]]; then
          mapfile -t COMPREPLY < <(compgen -d -P "$text" -S / -- "${cur#"$text"}")
          compopt -o nospace -o filenames
        else
          _filedir -d
        fi
        ;;
    esac
  done < <("${1/#\~/$HOME}" --complete "${typed[@]//[\"\'\\]/}" 2>/dev/null </dev/null)
}

complete -F _gpubridge gpubridge
