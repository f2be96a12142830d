// Renders one {source, variables} per line of input with the @huggingface/jinja found at argv[2].
const { Template } = require(process.argv[2]);
const compiled = new Map();

require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { source, variables } = JSON.parse(line);
  try {
    if (!compiled.has(source)) compiled.set(source, new Template(source));
    console.log(JSON.stringify({ prompt: compiled.get(source).render(variables) }));
  } catch (error) {
    console.log(JSON.stringify({ error: String(error) }));
  }
});
