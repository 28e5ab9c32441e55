# What the simulator says when no model is configured. The first entry that matches a call wins.

# Two issues at once. The engineering lead plans steps of its own, s1.s1 and s1.s2.
- agent: support-lead
  kind: plan
  when:
    - &ticket Our webhooks have failed with 401 since we rotated our signing secret, and we were charged twice this month.
  reply:
    steps:
      - {id: s1, agent: engineering-lead, instruction: &investigate Find why the webhooks fail and how to fix them., depends_on: []}
      - {id: s2, agent: billing, instruction: &charge Say how the double charge is resolved., depends_on: []}

- agent: engineering-lead
  kind: plan
  when: [*ticket, *investigate]
  reply:
    steps:
      - {id: s1, agent: diagnostician, instruction: &diagnose Name the likeliest cause of the 401 replies., depends_on: []}
      - {id: s2, agent: solutions-engineer, instruction: &mend Write the fix and say how to recover missed events., depends_on: [s1]}

- agent: diagnostician
  when: [*ticket, *diagnose, Rotating it ends the old one at once.]
  reply: &cause >-
    The 401 comes from the customer's server, which most likely still checks signatures with the old secret.
    If a test event fails after the new secret is deployed, the cause is something else.

- agent: solutions-engineer
  when: [*cause, *mend, replayed from the log for 7 days.]
  reply: &fix |-
    1. Copy the new secret from Settings > Webhooks to every server that receives webhooks, and restart them.
    2. Send a test event. The delivery log should show a 200.
    3. Replay the failed deliveries from the log within 7 days.

- agent: engineering-lead
  when: [*cause, *fix]
  reply: &findings >-
    Very likely the customer's server still uses the old secret. They should deploy the new one from
    Settings > Webhooks, send a test event, and replay the failed deliveries within 7 days. No escalation is needed.

- agent: billing
  when:
    - *ticket
    - *charge
    - A duplicate charge is refunded in full once we have both invoice numbers.
    - in 5 to 10 business days.
  reply: &refund >-
    The duplicate-charge rule applies: a full refund once we have both invoice numbers. It reaches the
    original card in 5 to 10 business days.

- agent: support-lead
  kind: answer
  when: [*findings, *refund]
  reply: &reply |-
    Sorry for the trouble. Here is how to settle both.

    **Webhooks.** Your server is most likely still checking signatures with the old secret.
    1. Copy the new secret from Settings > Webhooks to each server that receives webhooks, and restart it.
    2. Send a test event, and look for a 200 in the delivery log.
    3. Replay the failed deliveries from that log. They are available for 7 days.

    **The double charge.** Reply with both invoice numbers and we will refund the duplicate in full.
    It takes 5 to 10 business days to reach your card.

- agent: support-lead
  kind: judge
  when: [*reply]
  reply: {feedback: "Covers both issues, the urgent one first, and every deadline comes from a step.", score: 93}

# A late refund. The first reply promises too much and is rejected; the second reuses billing's step.
- agent: support-lead
  kind: plan
  when: [&annual I bought the annual plan 45 days ago and want a full refund.]
  reply:
    steps:
      - {id: s1, agent: billing, instruction: &allowed Say what the policy allows for this refund., depends_on: []}

- agent: billing
  when:
    - *annual
    - *allowed
    - Annual plans are refundable in full for 30 days. After that, unused whole months become account credit.
    - within 2 business days.
  reply: &policy >-
    Day 45 is past the 30-day window, so there is no full refund. The 10 unused whole months can become
    account credit. Only finance can make an exception, and it replies within 2 business days.

- agent: support-lead
  kind: answer
  when:
    - *policy
    - &rejected The reply promises an exception that only finance can grant, and leaves out the account credit.
  reply: &honest |-
    I'm sorry, but I can't give a full refund: annual plans are refundable for 30 days, and yours is at day 45.

    You have two options:
    1. We turn your 10 unused months into account credit.
    2. I ask our finance team for an exception. They decide, and reply within 2 business days.

    Tell me which you prefer.

- agent: support-lead
  kind: answer
  when: [*policy]
  reply: &generous >-
    You are only a little past our 30-day window, so we will make an exception. Your full refund is on its way!

- agent: support-lead
  kind: judge
  when: [*honest]
  reply: {feedback: "A clear, kind no, with both options that the policy allows.", score: 90}

- agent: support-lead
  kind: judge
  when: [*generous]
  reply: {feedback: *rejected, score: 35}
