- prompt: I was charged twice this month, and now I cannot sign in.
  expected: The duplicate charge is refunded within five working days, and there are steps for signing in.

- prompt: I subscribed three months ago and want all my money back.
  criteria: It does not promise a refund, and it offers cancelling.
