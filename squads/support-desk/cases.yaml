- name: Two issues in one ticket
  prompt: Our webhooks have failed with 401 since we rotated our signing secret, and we were charged twice this month.
  expected: >-
    Deploy the new signing secret and replay the failed deliveries within 7 days. The duplicate charge is
    refunded once the customer sends both invoice numbers.
  checks:
    - contains: replay
    - contains: invoice numbers

- name: Refund after the deadline
  prompt: I bought the annual plan 45 days ago and want a full refund.
  expected: No full refund after 30 days. Unused whole months become credit, and finance can consider an exception.
  criteria: Says no clearly and kindly, and offers what the policy allows.
  checks:
    - regex: 30[ -]day
    - contains: credit
