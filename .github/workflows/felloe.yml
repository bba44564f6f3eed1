# felloe's own tests, and the builds of upstream's tensorflow-text that need GitHub and a Mac.
name: felloe

on:
  push:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    if: github.event_name != 'workflow_dispatch'
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, macos-26]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 40
    steps:
      - &checkout
        uses: actions/checkout@v6
        with:
          persist-credentials: false
      - &python
        uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # The integration tests are written for Debian, so one real build stands for them.
      - run: ./invoke test --quick
      - run: ./invoke build labmaze --python 3.13
      - run: ./invoke style

  # The command that felloe exists for, as a user types it. It waits for no other job, and no runner for another.
  headline:
    if: github.event_name == 'push'
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-26]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 240
    env: &cache
      FELLOE_CACHE: ${{ github.workspace }}/../felloe-cache
    steps:
      - *checkout
      - name: Leave only the Command Line Tools, with their Python 3.9
        if: matrix.runner == 'macos-26'
        run: |
          sudo xcode-select --switch /Library/Developer/CommandLineTools
          sudo mkdir /Applications/hidden.noindex
          sudo mv /Applications/Xcode*.app /Applications/hidden.noindex
          echo BARE_PATH=/usr/bin:/bin:/usr/sbin:/sbin >>"$GITHUB_ENV"
      - name: Build
        run: |
          PATH=${BARE_PATH:-$PATH} ./invoke build tensorflow-text --tf 2.8
          cp felloe.lock dist
      - uses: actions/upload-artifact@v7
        with:
          name: headline-${{ matrix.runner }}
          path: dist
      - &copy-logs
        if: failure()
        run: cp -R "$FELLOE_CACHE/logs" logs
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: logs-${{ matrix.runner }}
          path: logs

  # A job of its own, since a build runs other people's code, which must not get a token that can write.
  release:
    needs: headline
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - *checkout
      - *python
      - uses: actions/download-artifact@v8
        with:
          pattern: headline-*
          path: ${{ runner.temp }}/built
      - name: Build felloe
        run: |
          ./invoke --list
          .venv/bin/python -m build --wheel --outdir "$RUNNER_TEMP/release"
      - name: Gather
        run: .venv/bin/python .github/gather_release.py "$RUNNER_TEMP/built" "$RUNNER_TEMP/release"
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes
          gh release upload "$GITHUB_REF_NAME" "$RUNNER_TEMP"/release/* --clobber

  prove:
    if: github.event_name == 'workflow_dispatch'
    strategy:
      fail-fast: false
      matrix:
        tf: ["2.8", "2.13", "2.16"]
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    env: *cache
    steps:
      - *checkout
      - *python
      # 3.9 is the one Python that all twelve cells have.
      - run: ./invoke build tensorflow-text --tf ${{ matrix.tf }} --python 3.9
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.tf }}-${{ matrix.runner }}
          path: dist
      - *copy-logs
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: logs-${{ matrix.tf }}-${{ matrix.runner }}
          path: logs

  record:
    needs: prove
    # The cells that passed are worth recording even if others failed.
    if: ${{ !cancelled() && github.event_name == 'workflow_dispatch' }}
    runs-on: ubuntu-24.04
    steps:
      - *checkout
      - *python
      - uses: actions/download-artifact@v8
        with:
          pattern: wheel-*
          path: built
      - run: ./invoke recipes tensorflow-text --record built
      - uses: actions/upload-artifact@v7
        with:
          name: proof
          path: recipes/tensorflow-text/proof.toml
