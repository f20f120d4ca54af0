# Runs an agent on a task, and opens a pull request if its work passes the policy's checks.
#
# Set the secret ANTHROPIC_API_KEY, and the variable TOPROPE_SOURCE to the git URL that you install
# toprope from. In the repository's settings, allow Actions to create pull requests.
name: Agent

on:
  workflow_dispatch:
    inputs:
      task:
        description: What the agent should do
        required: true

permissions:
  contents: write
  pull-requests: write

jobs:
  agent:
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0

      - name: Install toprope and the agent
        env:
          SOURCE: ${{ vars.TOPROPE_SOURCE }}
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 install --locked --git "$SOURCE" toprope
          npm install --global @anthropic-ai/claude-code
          # Ubuntu refuses user namespaces to programs that have no AppArmor profile.
          sudo "$(command -v toprope)" doctor --fix
          git config --global user.name 'github-actions[bot]'
          git config --global user.email 'github-actions[bot]@users.noreply.github.com'

      - name: Run the agent
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GH_TOKEN: ${{ github.token }}
          # As a variable, the task stays text.
          TASK: ${{ inputs.task }}
          BASE: origin/${{ github.event.repository.default_branch }}
        run: |
          toprope run --name "run-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT" --goal="$TASK" \
            --profile isolated --trust-base "$BASE" --budget 5 --timeout 45m \
            --pr --report "$RUNNER_TEMP/report" -- claude -p -- "$TASK"

      - name: Show the summary
        if: always()
        run: cat "$RUNNER_TEMP/report/summary.md" >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report
          path: ${{ runner.temp }}/report
