#!/usr/bin/env bash
# refused.sh FILE COMPILER [FLAG]...
# Compiles FILE once. Each "refused: WORDS" in it must be in an error, and nothing may be warned of.
set -u -o pipefail
file=$1
shift

output=$(LC_ALL=C "$@" -fsyntax-only "$file" 2>&1)
errors=$(grep 'error:' <<<"$output")
status=0
while read -r count words; do
  if (($(grep -cF -- "$words" <<<"$errors") < count)); then
    echo "expected $count errors that say: $words"
    status=1
  fi
done < <(sed -n 's|.*/\* refused: \(.*\) \*/|\1|p' "$file" | sort | uniq -c)
grep -q 'warning:' <<<"$output" && status=1
((status == 0)) || echo "$output"
exit "$status"
