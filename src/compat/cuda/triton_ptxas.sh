#!/bin/sh
# Stands in for the ptxas that Triton runs. The simulator wants the PTX itself, with the lines of
# the Python source, which a cubin does not keep.
set -eu
while [ $# -gt 0 ]; do
  case $1 in
    --version) echo "Warpsmith's stand-in for ptxas, release 12.8"; exit ;;
    -o) output=$2; shift ;;
    *.ptx) input=$1 ;;
  esac
  shift
done
{ cat "$input"; printf '\0'; } > "$output"
