#!/bin/sh
# Installs the build, moves the installation, and builds and runs the C example against it with pkg-config.
# Usage: installed.sh CMAKE BUILD LIBDIR CC [FLAGS]
set -eu
cmake=$1 build=$2 libdir=$3
shift 3
command -v pkg-config >/dev/null || exit 77
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$cmake" --install "$build" --prefix "$work/first" >/dev/null
mv "$work/first" "$work/moved"
export PKG_CONFIG_LIBDIR="$work/moved/$libdir/pkgconfig"
"$@" -std=c11 -Wall -Wextra -Werror "$(dirname "$0")/../../examples/c_api.c" -o "$work/example" \
    $(pkg-config --cflags --libs jumar) -Wl,-rpath,"$(pkg-config --variable=libdir jumar)"
"$work/example" >"$work/printed"
cat "$work/printed"
grep -q "^Jumar $(pkg-config --modversion jumar): all 1000 results are right" "$work/printed"
grep -q '^error\[race\]' "$work/printed"
