#compdef gpubridge
# Completion for gpubridge in zsh. The command itself says what may come next.

local line result=1
local -a fields whole parts
for line in ${(f)"$(${(Q)words[1]/#\~/$HOME} --complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" \
  2>/dev/null </dev/null)"}; do
  fields=("${(@ps:\t:)line}")
  case $fields[1] in
    word) whole+=("${fields[2]//:/\\:}${fields[3]:+:$fields[3]}") ;;
    part) parts+=("${fields[2]//:/\\:}") ;;
  esac
done
_describe -t values value whole -- parts -S '' && result=0

# A line for paths is the last, which suits compset: it hides their start from all that follows.
case $fields[1] in
  files) compset -p $#fields[2]; _files && result=0 ;;
  folders) compset -p $#fields[2]; _files -/ && result=0 ;;
esac
return result
