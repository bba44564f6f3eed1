# Builds wheels on native runners, and publishes an index on GitLab Pages.
# Copy this folder to .gitlab/felloe/ and include this file. felloe's docs/how-to/ci.md lists the variables.

variables:
  FELLOE_FROM: ""
  FELLOE_RECIPE: ""
  FELLOE_REQUIREMENTS: ""
  FELLOE_MATRIX_FLAGS: ""
  FELLOE_BUILD_FLAGS: ""
  FELLOE_MISSING: "true"
  FELLOE_PUBLISH: "false"
  FELLOE_AFRESH: "false"
  FELLOE_URL: ""
  FELLOE_IMAGE: python:3.12-bookworm
  FELLOE_MACOS_IMAGE: macos-26-xcode-26
  FELLOE_TIMEOUT: 2h40m
  FELLOE_TEMPLATE: .gitlab/felloe

# xargs splits flags by their quotes, and runs nothing in them.
felloe-matrix:
  stage: build
  image: $FELLOE_IMAGE
  script:
    - . "$FELLOE_TEMPLATE/install.sh"
    - |
      words=(--group)
      if [[ -n $FELLOE_REQUIREMENTS ]]; then words+=(--requirement "$FELLOE_REQUIREMENTS"); fi
      if [[ $FELLOE_MISSING == true ]]; then
        words+=(--missing)
        if [[ $FELLOE_AFRESH != true && ($FELLOE_PUBLISH == true || -n $FELLOE_URL) ]]; then
          words+=(--index "${FELLOE_URL:-$CI_PAGES_URL}")
        fi
      fi
    - cp "$FELLOE_TEMPLATE/jobs.yml" felloe-pipeline.yml
    - xargs felloe matrix "${words[@]}" <<<"--format gitlab $FELLOE_RECIPE $FELLOE_MATRIX_FLAGS" >>felloe-pipeline.yml
  artifacts:
    paths: [felloe-pipeline.yml]

felloe-build:
  stage: build
  needs: [felloe-matrix]
  trigger:
    include:
      - artifact: felloe-pipeline.yml
        job: felloe-matrix
    strategy: depend
    forward:
      pipeline_variables: true
