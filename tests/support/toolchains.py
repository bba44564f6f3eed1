"""felloe's toolchains outside any build."""

from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import PinnedNeeds


def pinned_needs(toolchain, fetcher):
    needs = {need.name: need for need in toolchain.needs()}
    return PinnedNeeds(needs, {name: need.pin(fetcher, {}) for name, need in needs.items()})


def written(toolchain, root):
    fetcher = Fetcher.standalone()
    toolchain.write(root, pinned_needs(toolchain, fetcher), fetcher)
    return root
