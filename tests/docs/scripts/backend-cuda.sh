# shellcheck shell=bash
if has_plugin cuda; then
  as_in_a_checkout
  policy 'backends: [cuda, cpu]'
  example double
  says "cuda:0"
else
  skip "the CUDA plugin is not built" double
fi
