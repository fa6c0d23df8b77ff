# The commands of ./dev for other systems and processors. Linux needs none of their tools.

sources=$build/sources
emscripten=$build/emscripten

# unpack_arm_packages FOLDER PACKAGE... leaves the machine's own package lists alone.
unpack_arm_packages() {
  [[ -e $1/unpacked && $(<"$1/unpacked") == "${*:2}" ]] && return
  mkdir -p "$1/lists/partial"
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o Dir::State="$1" -o Dir::State::status=/dev/null -o Dir::Cache="$1")
  "${apt[@]}" update
  (cd "$1" && "${apt[@]}" download "${@:2}")
  for package in "$1"/*.deb; do dpkg-deb --extract "$package" "$1"; done
  echo "${*:2}" >"$1/unpacked"
}

# Leaves in $sources the libraries that are compiled along with Sard, from Debian, and the
# system's header-only libraries apart from its other headers.
fetch_sources() {
  install_system_packages "${build_packages[@]}" libfast-float-dev unicode-data
  [[ -e $sources/fetched ]] && return
  mkdir -p "$sources"/{include,lists/partial}
  ln -sf /usr/include/{CLI,fast_float,fmt,hwy,nlohmann,protozero} "$sources/include"
  apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' \
    "Origin: $(. /etc/os-release && echo "${NAME%% *}")" | sort -u >"$sources/sources.list"
  local name apt=(apt-get -qq -o Dir::Etc::sourcelist="$sources/sources.list"
    -o Dir::Etc::sourceparts=/dev/null -o Dir::State="$sources" -o Dir::State::status=/dev/null
    -o Dir::Cache="$sources" -o APT::Sandbox::User="$(id -un)")
  "${apt[@]}" update
  for name in re2 utf8proc zlib; do
    mkdir -p "$sources/$name"
    (cd "$sources" && "${apt[@]}" source --download-only --tar-only $name &&
      tar xf "$name"_*.orig.tar.* -C $name --strip-components=1)
  done
  (
    cd "$sources/re2/re2" # Debian leaves out its generated tables.
    sed -i 's|^_UNICODE_DIR = .*|_UNICODE_DIR = "/usr/share/unicode"|; /^from six/d' unicode.py
    perl make_perl_groups.pl >perl_groups.cc
    for name in unicode_casefold unicode_groups; do python3 make_$name.py >$name.cc; done
  )
  touch "$sources/fetched"
}

# configure_from_sources FOLDER [CMAKE_ARGUMENT...]
configure_from_sources() {
  fetch_sources
  configure "$@" -Wno-deprecated -DSARD_VERIFY_PASSES=OFF -DSARD_WARNINGS_AS_ERRORS=OFF -DSARD_IMAGE_MODULE=OFF \
    -DSARD_HEADER_ONLY_FMT=ON -DFETCHCONTENT_SOURCE_DIR_GTEST=/usr/src/googletest \
    -DFETCHCONTENT_SOURCE_DIR_RE2="$sources/re2" -DFETCHCONTENT_SOURCE_DIR_MINIZIP="$sources/zlib" \
    -DFETCHCONTENT_SOURCE_DIR_UTF8PROC="$sources/utf8proc"
}

# Saves what the operators' and passes' tests expect, for `sard test` on another system.
record_cases() {
  compile "$build" sard_python
  rm -rf "$build/cases"
  SARD_CASES=$build/cases python -m pytest -q -o pythonpath="tests tests/arm" -p record_cases \
    src/ops src/passes --ignore src/ops/image/image_decoder_test.py
}

# Arm ----------------------------------------------------------------------------------------------

test_arm() {
  install_system_packages g++-aarch64-linux-gnu qemu-user
  prepare test
  local arm=$build/arm
  unpack_arm_packages "$arm/root" zlib1g-dev libminizip-dev libre2-dev libre2-9 libutf8proc-dev \
    libutf8proc2 libsodium-dev libsodium23
  local libraries=$arm/root/usr/lib/aarch64-linux-gnu
  configure "$arm" --toolchain cmake/aarch64.cmake -DSARD_IMAGE_MODULE=OFF \
    -DSARD_HEADER_ONLY_FMT=ON -DCMAKE_LIBRARY_PATH="$libraries" \
    -DFETCHCONTENT_SOURCE_DIR_GTEST=/usr/src/googletest
  compile "$arm" sard_tests sard_cli
  local cpu qemu=(qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH="$libraries")
  local forks=Threads.AChildForkedWhileThePoolIsBusyHasAPoolOfItsOwn
  echo "Left out: $forks. qemu itself aborts when a forked child starts threads."
  step "kernel tests" "${qemu[@]}" -cpu max "$arm/src/sard_tests" --gtest_brief=1 --gtest_filter="-$forks"
  # These stop at an instruction that they lack: the first has no dotprod, and neither has i8mm.
  for cpu in cortex-a72 neoverse-n1; do
    step "products on $cpu" "${qemu[@]}" -cpu $cpu "$arm/src/sard_tests" --gtest_brief=1 \
      --gtest_filter='IntegerGemm.*:LowBitGemm.The*:RoundedGemm.IsChosen*'
  done
  record_cases
  step "operator tests" "${qemu[@]}" -cpu max "$arm/cli/sard" test "$build/cases"
  step "the inner loops" python tools/count_inner_loops.py "$arm"
}

# Windows and macOS --------------------------------------------------------------------------------

# build_with_zig SYSTEM CONDA_PLATFORM [TARGET...]
build_with_zig() {
  install_python_group zig
  local root=$build/$1-libraries
  CONDA_SUBDIR=$2 CONDA_OVERRIDE_WIN=10 CONDA_OVERRIDE_OSX=13 conda_packages "$root" libiconv libsodium zlib
  configure_from_sources "$build/$1" --toolchain cmake/zig.cmake -DSARD_TARGET="$1" \
    -DSARD_ZIG="$(python -c 'import ziglang; print(ziglang.__path__[0])')/zig" \
    -DCMAKE_FIND_ROOT_PATH="$sources;$root;$root/Library" -DCMAKE_PREFIX_PATH=/
  compile "$build/$1" sard_cli sard_ort "${@:3}"
}

pack_windows() {
  build_with_zig windows win-64 "$@"
  python tools/pack_windows.py "$build"
}

test_windows() {
  install_system_packages wine wine64
  prepare test
  install_ort_library
  pack_windows sard_tests sard_api_tests
  record_cases
  python -m pytest -q tests/windows "$@"
}

# WebAssembly --------------------------------------------------------------------------------------

# build_web [TARGET...]
build_web() {
  install_python_group demo
  conda_packages "$emscripten" emscripten=4.0.9 'nodejs>=22'
  PATH=$emscripten/bin:$PATH
  configure_from_sources "$build/web" -DCMAKE_FIND_ROOT_PATH="$sources" -DCMAKE_PREFIX_PATH=/ \
    --toolchain "$(em-config EMSCRIPTEN_ROOT)/cmake/Modules/Platform/Emscripten.cmake"
  compile "$build/web" engine relaxed "$@"
}

pack_web() {
  build_web "$@"
  [[ web/node_modules -nt web/package.json ]] || npm install --prefix web --silent --ignore-scripts
  rm -rf web/dist
  npm run --prefix web --silent build
  cp web/src/engine.d.ts "$build"/web/modules/*.wasm web/dist
  # Bundlers stumble over imports of Node's modules, and over `await` at the top level.
  sed -E 's/await import\(/process.getBuiltinModule(/' "$build/web/modules/engine.js" >web/dist/engine.js
  python tools/licences.py "$(em-config EMSCRIPTEN_ROOT)" >web/dist/LICENSES.txt
  mkdir -p dist
  npm pack --silent --pack-destination dist ./web
}

prepare_browser() {
  install_system_packages chromium fonts-dejavu-core
  prepare web
  pack_web "$@"
}

test_web() {
  prepare_browser sard_tests
  compile "$build" sard_python
  local tests=("$build/web/src/web/sard_tests.js" --gtest_brief=1)
  step "kernel tests" node "${tests[@]}"
  step "the same, with a dot product that saturates" node --no-enable-avx-vnni "${tests[@]}"
  step "prettier (to mend: npm run --prefix web prettier -- --write)" npm run --prefix web --silent prettier -- --check
  step "the package" python -m pytest -q tests/web "$@"
}
