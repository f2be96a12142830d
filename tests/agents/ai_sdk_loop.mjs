// A program on the Vercel AI SDK: `API STORE`. It prints the tool's arguments and the answer.
import { openai } from "@ai-sdk/openai";
import { Output, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const [api, store] = process.argv.slice(2);
const calls = [];
const result = streamText({
  model: openai[api]("stand-in"),
  prompt: "Read the sign. [library]",
  providerOptions: store === "default" ? {} : { openai: { store: false } },
  maxRetries: 0,
  stopWhen: stepCountIs(3),
  tools: {
    read_sign: tool({
      inputSchema: z.object({ place: z.object({ room: z.string(), floor: z.int() }), aloud: z.boolean() }),
      execute: async (input) => {
        calls.push(input);
        return "narwhal";
      },
    }),
  },
  output: Output.object({
    schema: z.object({
      animal: z.string(),
      tags: z.array(z.string()),
      price: z.string(),
      legs: z.int().multipleOf(2),
      keeper: z.email(),
    }),
  }),
});
await result.consumeStream();
console.log(JSON.stringify({ calls, report: await result.output }));
