# Copy this to .github/workflows/policy.yml, in a repository that has countersign.yaml, and both countersign and z3-solver
# in its package.json.
#
# It needs the variable COUNTERSIGN_URL and the secret COUNTERSIGN_AUDITOR_KEY. Keep the secret COUNTERSIGN_ADMIN_KEY in a
# GitHub environment called production that only main may use, so that no pull request can read it.
# If the configuration has environments, add `--env production` to each command but `check`.
name: Policy

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 6 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  check:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: npm ci
      - name: Check the files, and run their tests
        run: npx --no countersign check countersign.yaml --strict
      - name: Prove the invariants
        run: npx --no countersign prove countersign.yaml

  # It fails for each change that loosens the policy, and shows a call. Leave it out of the required checks, so that a
  # reviewer can accept such a change.
  no-looser:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: npm ci
      - name: Prove that the policy is no looser than the base branch's
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        # The whole tree, so that the base's file includes the base's other files.
        run: |
          git worktree add --detach "$RUNNER_TEMP/base" "$BASE"
          if [ -f "$RUNNER_TEMP/base/countersign.yaml" ]; then
            npx --no countersign prove countersign.yaml --against "$RUNNER_TEMP/base/countersign.yaml"
          else
            echo "The base branch has no countersign.yaml to compare with."
          fi

  publish:
    if: github.ref == 'refs/heads/main' && github.event_name != 'schedule'
    needs: check
    runs-on: ubuntu-latest
    timeout-minutes: 15
    environment: production
    concurrency: publish-policy
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: npm ci
      - name: Publish
        env:
          COUNTERSIGN_URL: ${{ vars.COUNTERSIGN_URL }}
          COUNTERSIGN_KEY: ${{ secrets.COUNTERSIGN_ADMIN_KEY }}
        run: npx --no countersign apply countersign.yaml

  drift:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: npm ci
      - name: Fail if the active release is not the one on main
        env:
          COUNTERSIGN_URL: ${{ vars.COUNTERSIGN_URL }}
          COUNTERSIGN_KEY: ${{ secrets.COUNTERSIGN_AUDITOR_KEY }}
        run: npx --no countersign apply countersign.yaml --check
