#!/bin/sh
# The hooks of toy.py: hook.sh PYTHON VARIANT FOLDER HOOK [VOLUME] [NODE]
set -e
python=$1 variant=$2 folder=$3

start() {
  rm -f "$folder/ready"
  "$python" "$(dirname "$0")/toy.py" "$variant" "$folder" >>"$folder/log" 2>&1 &
  echo $! >"$folder/pid"
  until [ -e "$folder/ready" ]; do sleep 0.05; done
}

case $4 in
  setup) mkdir -p "$folder/volumes" && rm -f "$folder"/dead-* && start ;;
  use) mkdir -p "$folder/volumes/$5" && touch "$folder/volumes/$5/$6" ;;
  release) rm "$folder/volumes/$5/$6" ;;
  remove-node) touch "$folder/dead-$5" ;;
  restart) kill -9 "$(cat "$folder/pid")" && start ;;
  teardown) kill -9 "$(cat "$folder/pid")" && rm -r "$folder/pid" "$folder/volumes" ;;
esac
