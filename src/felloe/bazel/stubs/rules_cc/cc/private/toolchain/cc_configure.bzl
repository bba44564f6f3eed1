"""felloe supplies the toolchain, so there is none to look for."""

_TOOLCHAIN_TYPE = "@bazel_tools//tools/cpp:toolchain_type"

def cc_configure():
    pass

def _compiler_flag(ctx):
    return [config_common.FeatureFlagInfo(value = ctx.toolchains[_TOOLCHAIN_TYPE].cc.compiler)]

compiler_flag = rule(implementation = _compiler_flag, toolchains = [_TOOLCHAIN_TYPE])
