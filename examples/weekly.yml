# Copy this to .github/workflows/. Each week it runs a pack of your repository, and opens a pull
# request only if the gain holds. It needs:
# - the secret ANTHROPIC_API_KEY;
# - the variable SAGGAR_SOURCE, which tells pip where saggar is, such as git+https://...@COMMIT;
# - the setting "Allow GitHub Actions to create and approve pull requests".
name: Weekly speed-up

on:
  schedule:
    - cron: "23 2 * * 6"
  workflow_dispatch:

concurrency: weekly-speed-up

env:
  PACK: perf # The folder that has crucible.toml.

jobs:
  improve:
    runs-on: ubuntu-latest
    timeout-minutes: 300
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
        with:
          # Only the last step is given the token.
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v6
        with:
          node-version: "22"
      - name: Install
        env:
          SAGGAR_SOURCE: ${{ vars.SAGGAR_SOURCE }}
        run: |
          pipx install "${SAGGAR_SOURCE:?Set this variable to where pip finds saggar}"
          saggar adapters install claude
          sudo apt-get update && sudo apt-get install --yes bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Run
        id: run
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        # It exits 0 with or without a gain, so the verdict decides.
        run: |
          saggar run "$PACK" --tries 20 --max-cost 10 --max-time 3h --json > "$RUNNER_TEMP/run.json"
          echo "holds=$(jq .result.verdict.holds "$RUNNER_TEMP/run.json")" >> "$GITHUB_OUTPUT"
          saggar report "$PACK" --markdown >> "$GITHUB_STEP_SUMMARY"
      - name: Open the pull request
        if: steps.run.outputs.holds == 'true'
        env:
          GH_TOKEN: ${{ github.token }}
        # A runner knows nothing of last week's branch, so each run has its own.
        run: |
          git config --global user.name "github-actions[bot]"
          git config --global user.email "41898282+github-actions[bot]@users.noreply.github.com"
          gh auth setup-git
          saggar land "$PACK" --pr --branch "saggar-$GITHUB_RUN_NUMBER-$GITHUB_RUN_ATTEMPT"
