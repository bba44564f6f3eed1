# Runs Bazel's compile.sh in the source tree. Usage: bootstrap.sh dist|debian RELEASE JOBS
set -eu
kind=$1 release=$2 jobs=$3
major=${release%%.*}

# Each javac worker is a JVM of its own.
workers=$((jobs < 4 ? 1 : jobs < 8 ? 2 : 4))
flags=(--color=no --curses=no "--jobs=$jobs" "--worker_max_instances=$workers")

# Use the JDK in JAVA_HOME, and not one that Bazel would download. The flag for that changed during Bazel 5.
if ((major <= 5)); then flags+=(--host_javabase=@local_jdk//:jdk); fi
if ((major >= 5)); then flags+=(--tool_java_runtime_version=local_jdk); fi

if [[ $kind == debian ]]; then
  export PROTOC=/usr/bin/protoc GRPC_JAVA_PLUGIN=/usr/bin/grpc_java_plugin JAVA_VERSION=17 LC_ALL=C
  flags+=(--define=distribution=debian --distinct_host_configuration=false --experimental_repository_disable_download)
  # Debian's series turns the javac worker off, which makes the build several times as long.
  flags+=(--strategy=Javac=worker --worker_quit_after_build)
  for name in bazel_skylib remote_java_tools_linux rules_cc rules_java rules_pkg rules_proto; do
    flags+=("--override_repository=$name=$PWD/mock_repos/$name")
  done
  # This one is embedded in the result. Debian's stand-in lacks constraints that abseil selects on, such as wasm32.
  flags+=("--override_repository=platforms=$PWD/platforms")
  flags+=("--override_repository=io_bazel_skydoc=$PWD/mock_repos/bazel_skydoc")
  flags+=("--override_repository=com_google_protobuf=$PWD/tools/distributions/debian/protobuf")
elif [[ $(uname) == Linux ]]; then
  # With the compiler's runtime linked in, neither Bazel nor the protoc that it runs depends on the compiler's folder.
  export BAZEL_LINKOPTS=-static-libgcc BAZEL_LINKLIBS=-l%:libstdc++.a:-lm
fi

mkdir -p "${BOOTSTRAP_PROFILE%/*}"
EMBED_LABEL=$release EXTRA_BAZEL_ARGS="${flags[*]}" exec bash ./compile.sh
