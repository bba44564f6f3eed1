# A reusable workflow: builds wheels, tests each on a runner of its own platform, and publishes an index on GitHub Pages.
# Copy it to .github/workflows/. felloe's docs/how-to/ci.md shows the call.
name: felloe

on:
  workflow_call:
    inputs:
      felloe:
        description: Where felloe is installed from, as git+https://HOST/PATH@REF or a path in this repository.
        type: string
        required: true
      recipe:
        description: Recipes, each by its name or path.
        type: string
        default: ""
      requirements:
        description: A requirements.txt, pyproject.toml or lock file, whose missing wheels are built.
        type: string
        default: ""
      matrix-flags:
        description: Flags for `felloe matrix`, such as --tf 2.8,2.9 --platform macos-arm64.
        type: string
        default: ""
      build-flags:
        description: Flags for each `felloe build`, such as --locked.
        type: string
        default: ""
      missing:
        description: Build only the cells that have no wheel on the package index or at `url`.
        type: boolean
        default: true
      url:
        description: The address of this repository's Pages site.
        type: string
        default: ""
      publish:
        description: Add the wheels to the index at `url`. The caller must grant `pages` and `id-token`.
        type: boolean
        default: false
      attest:
        description: Sign the provenance of each wheel. The caller must grant `attestations` and `id-token`.
        type: boolean
        default: false
      afresh:
        description: Ignore what is at `url`, so that the site will hold this run's wheels alone.
        type: boolean
        default: false
      remote-cache:
        description: An http(s) cache for all builds, or a grpc(s) one for Bazel's.
        type: string
        default: ""
    secrets:
      remote-headers:
        description: NAME=VALUE lines for the remote cache.
        required: false
      login:
        description: USER:PASSWORD for a private index, whose address is written https://${FELLOE_LOGIN}@HOST/PATH.
        required: false

defaults:
  run:
    shell: bash

# Values reach the scripts only as variables. xargs splits flags by their quotes, and runs nothing in them.
env:
  FELLOE_FROM: ${{ inputs.felloe }}
  SITE: ${{ inputs.url }}
  AFRESH: ${{ inputs.afresh }}

jobs:
  matrix:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    outputs:
      jobs: ${{ steps.list.outputs.jobs }}
      windows: ${{ steps.list.outputs.windows }}
    steps:
      - &checkout
        uses: actions/checkout@v6
        with:
          persist-credentials: false
      - &python
        uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - &install
        name: Install felloe
        run: |
          # felloe is on no package index, so a bare name would install a stranger's code.
          if [[ $FELLOE_FROM != git+*://* ]]; then
            if [[ ! -e $FELLOE_FROM ]]; then
              echo "::error::The input felloe must be git+https://HOST/PATH@REF or a path in this repository."
              exit 2
            fi
            [[ $FELLOE_FROM == /* ]] || FELLOE_FROM=$PWD/$FELLOE_FROM
          fi
          python3 -m venv "$RUNNER_TEMP/felloe"
          "$RUNNER_TEMP/felloe/bin/python" -m pip install --quiet "$FELLOE_FROM"
          echo "$RUNNER_TEMP/felloe/bin" >>"$GITHUB_PATH"
          echo "FELLOE_CACHE=$RUNNER_TEMP/felloe-cache" >>"$GITHUB_ENV"
      - name: List the jobs
        id: list
        env:
          RECIPES: ${{ inputs.recipe }}
          REQUIREMENTS: ${{ inputs.requirements }}
          FLAGS: ${{ inputs.matrix-flags }}
          MISSING: ${{ inputs.missing }}
          PUBLISH: ${{ inputs.publish }}
          FELLOE_LOGIN: ${{ secrets.login }}
        run: |
          if [[ $PUBLISH == true && -z $SITE ]]; then
            echo "::error::The input publish needs url, the address of this repository's Pages site."
            exit 2
          fi
          words=(--group)
          if [[ -n $REQUIREMENTS ]]; then words+=(--requirement "$REQUIREMENTS"); fi
          if [[ $MISSING == true ]]; then
            words+=(--missing)
            if [[ -n $SITE && $AFRESH != true ]]; then words+=(--index "$SITE"); fi
          fi
          jobs=$(xargs felloe matrix "${words[@]}" <<<"--format github $RECIPES $FLAGS")
          # setup-python takes several versions as lines.
          windows=$(jq -c '.include |= map(select(.platform | startswith("windows")) | .python |= gsub(","; "\n"))' <<<"$jobs")
          # A runner obeys ##[command] anywhere in a line of its log.
          printf 'jobs=%s\nwindows=%s\n' "$jobs" "${windows//#/\\u0023}" >>"$GITHUB_OUTPUT"

  build:
    needs: matrix
    # GitHub takes an empty matrix for an error.
    if: needs.matrix.outputs.jobs != '{"include":[]}'
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.matrix.outputs.jobs) }}
    steps:
      - *checkout
      - *python
      - *install
      - uses: actions/cache/restore@v5
        id: cache
        with:
          # The rest of the cache is unpacked from these.
          path: &cached |
            ${{ runner.temp }}/felloe-cache/downloads
            ${{ runner.temp }}/felloe-cache/pins
            ${{ runner.temp }}/felloe-cache/ccache
            ${{ runner.temp }}/felloe-cache/bazel/actions
            ${{ runner.temp }}/felloe-cache/bazel/repositories
          key: felloe-${{ matrix.id }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: felloe-${{ matrix.cache }}-
      - name: Build
        # Short of the job's six hours, so that what has been compiled is saved for the next run.
        timeout-minutes: 335
        env:
          SUBJECT: ${{ matrix.subject }}
          CELL: ${{ matrix.flags }}
          PLATFORM: ${{ matrix.platform }}
          FLAGS: ${{ inputs.build-flags }}
          FELLOE_LOGIN: ${{ secrets.login }}
          FELLOE_REMOTE_CACHE: ${{ inputs.remote-cache }}
          FELLOE_REMOTE_HEADERS: ${{ secrets.remote-headers }}
        run: |
          words=(--out "$RUNNER_TEMP/wheels")
          if [[ $PLATFORM == windows-* ]]; then words+=(--export-tests "$RUNNER_TEMP/kit"); fi
          xargs felloe build "${words[@]}" <<<"$SUBJECT $CELL $FLAGS"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && startsWith(matrix.platform, 'windows') }}
        with:
          name: felloe-kit-${{ matrix.id }}
          path: ${{ runner.temp }}/kit
          include-hidden-files: true
          if-no-files-found: ignore
          overwrite: true
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          # Those for Windows go further only once they have passed there.
          name: felloe-${{ startsWith(matrix.platform, 'windows') && 'windows' || 'wheels' }}-${{ matrix.id }}
          path: ${{ runner.temp }}/wheels
          if-no-files-found: ignore
          compression-level: 0
          overwrite: true
      - uses: actions/upload-artifact@v7
        if: failure()
        with:
          name: felloe-logs-${{ matrix.id }}
          path: ${{ runner.temp }}/felloe-cache/logs
          if-no-files-found: ignore
          overwrite: true
      - uses: actions/cache/save@v5
        if: ${{ !cancelled() && steps.cache.outcome == 'success' }}
        with:
          path: *cached
          key: ${{ steps.cache.outputs.cache-primary-key }}

  # Wheels for Windows are built on Linux. This runs their recipes' tests on Windows itself.
  test-windows:
    needs: [matrix, build]
    if: ${{ !cancelled() && needs.matrix.result == 'success' && needs.matrix.outputs.windows != '{"include":[]}' }}
    name: Test ${{ matrix.name }}
    runs-on: windows-2025
    permissions: {}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.matrix.outputs.windows) }}
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v8
        with:
          name: felloe-kit-${{ matrix.id }}
          path: kit
      - name: Test
        run: python kit/run.py

  # These two name no permissions, so that a caller who wants neither need grant none. Attesting is a job
  # of its own, since a build runs other people's code, which must not get the token that signs.
  attest:
    needs: [build, test-windows]
    if: ${{ inputs.attest && !cancelled() && needs.build.result != 'skipped' }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: felloe-wheels-*
          merge-multiple: true
          path: wheels
      - uses: actions/download-artifact@v8
        if: needs.test-windows.result == 'success'
        with:
          pattern: felloe-windows-*
          merge-multiple: true
          path: wheels
      - uses: actions/attest@v4
        with:
          subject-path: wheels/*.whl

  publish:
    needs: [matrix, build, test-windows]
    # One cell's failure does not hold back the others.
    if: ${{ inputs.publish && !cancelled() && needs.matrix.result == 'success' }}
    runs-on: ubuntu-24.04
    concurrency: felloe-pages
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - *checkout
      - *python
      - *install
      - uses: actions/download-artifact@v8
        with:
          pattern: felloe-wheels-*
          merge-multiple: true
          path: ${{ runner.temp }}/site
      - uses: actions/download-artifact@v8
        if: needs.test-windows.result == 'success'
        with:
          pattern: felloe-windows-*
          merge-multiple: true
          path: ${{ runner.temp }}/site
      - name: Write the index
        run: |
          mkdir -p "$RUNNER_TEMP/site"
          rm -f "$RUNNER_TEMP"/site/requirements-*.txt # They list all that your project uses.
          words=(--url "$SITE")
          if [[ $AFRESH != true ]]; then words+=(--keep-published); fi
          felloe index "$RUNNER_TEMP/site" "${words[@]}"
      - uses: actions/upload-pages-artifact@v5
        with:
          name: felloe-site-${{ github.run_attempt }}
          path: ${{ runner.temp }}/site
      - uses: actions/deploy-pages@v5
        id: deploy
        with:
          artifact_name: felloe-site-${{ github.run_attempt }}
