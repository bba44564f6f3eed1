"""The parts of a toolchain's description that felloe's own uses. Bazel 8 looks for them here."""

def feature(name, enabled = False, flag_sets = []):
    return struct(type_name = "feature", name = name, enabled = enabled, flag_sets = flag_sets, env_sets = [], requires = [], implies = [], provides = [])

def flag_group(flags, iterate_over = None, expand_if_available = None):
    unused = {"expand_if_" + test: None for test in ["not_available", "true", "false", "equal"]}
    return struct(type_name = "flag_group", flags = flags, flag_groups = [], iterate_over = iterate_over, expand_if_available = expand_if_available, **unused)

def flag_set(actions, flag_groups, with_features = []):
    return struct(type_name = "flag_set", actions = actions, flag_groups = flag_groups, with_features = with_features)

def tool_path(name, path):
    return struct(type_name = "tool_path", name = name, path = path)

def with_feature_set(features):
    return struct(type_name = "with_feature_set", features = features, not_features = [])
