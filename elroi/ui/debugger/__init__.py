"""The debugger in the app: blame, forks, diffs, hints, breakpoints and trying one call."""
