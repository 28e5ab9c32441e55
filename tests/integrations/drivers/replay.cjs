// Sends the requests that the n8n workflow or the Flowise tool describe, without those programs.
const [program, file, gateway, token, ...inputs] = process.argv.slice(2);
const definition = JSON.parse(require("node:fs").readFileSync(file, "utf8"));
const AsyncFunction = (async () => {}).constructor;

// Flowise runs `func` as the body of an async function, with each argument and the variables as globals.
function flowise(input) {
  const [{ property }] = JSON.parse(definition.schema);
  const tool = new AsyncFunction("require", "$vars", `$${property}`, definition.func);
  return tool((name) => ({ "node-fetch": fetch })[name], { ELROI_GATEWAY_URL: gateway, ELROI_API_KEY: token }, input);
}

// In n8n, a value that starts with = is a template, and each {{ }} in it is JavaScript.
function evaluate(value, $json) {
  if (!value.startsWith("=")) return value;
  const run = (code) => new Function("$json", "$execution", "$itemIndex", `return ${code}`)($json, { id: "1" }, 0);
  const whole = value.match(/^=\{\{((?:(?!\}\}).)*)\}\}$/);
  return whole ? run(whole[1]) : value.slice(1).replace(/\{\{(.*?)\}\}/g, (_, code) => run(code));
}

async function n8n(input) {
  const values = (pairs, item) => Object.fromEntries(pairs.map(({ name, value }) => [name, evaluate(value, item)]));
  const [, request, http, answer] = definition.nodes;
  const item = { ...values(request.parameters.assignments.assignments, {}), gateway, input };
  const { url, method, headerParameters, bodyParameters } = http.parameters;
  for (let tries = 1; ; tries++) {
    const response = await fetch(evaluate(url, item), {
      method,
      headers: { ...values(headerParameters.parameters, item), Authorization: `Bearer ${token}` },
      body: JSON.stringify(values(bodyParameters.parameters, item)),
    });
    if (response.ok) return values(answer.parameters.assignments.assignments, await response.json()).answer;
    if (!http.retryOnFail || tries === http.maxTries) throw new Error(await response.text());
  }
}

(async () => {
  const results = [];
  for (const input of inputs) {
    results.push(await { flowise, n8n }[program](input).catch((error) => ({ error: error.message })));
  }
  console.log(JSON.stringify(results));
})();
