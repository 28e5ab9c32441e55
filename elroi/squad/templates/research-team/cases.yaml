- prompt: Which opened first, the Suez Canal or the Panama Canal, and by how many years?
  expected: The Suez Canal, in 1869, about 45 years before the Panama Canal in 1914.
  checks:
    - contains: "1869"
    - contains: "1914"
