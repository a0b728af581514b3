import { assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { startProxy } from "../support/proxy.ts";
import { runPython, withPython } from "../support/python.ts";
import { createSandbox } from "../support/sandbox.ts";
import { call, type Json, reasoning, type Script, text } from "../support/script.ts";
import { inTurn } from "../support/upstream.ts";

const PRELUDE = `
import asyncio, anthropic, pydantic
client = anthropic.Anthropic()
ASK = dict(model="gpt-5.5", max_tokens=1024, thinking={"type": "adaptive"}, messages=[{"role": "user", "content": "Hi"}])

def double(n: int) -> str:
    """Doubles."""
    return str(n * 2)
`;

const round = (n: number) => ({ items: [reasoning("Hm", `sealed-${n}`), call("double", { n })] });
const says = (said: string) => ({ items: [reasoning("Hm", "sealed"), text(said)] });

/** The lines that a program prints, and the input of the last request that it caused. */
async function run(program: string, ...answers: Script[]): Promise<{ printed: string[]; input: Json[] }> {
  await using sandbox = createSandbox();
  await using proxy = startProxy(inTurn(...answers));
  const printed = await runPython(sandbox, proxy.url, PRELUDE + program);
  assertEquals(proxy.requests.length, answers.length);
  return { printed: printed.trim().split(/\r?\n/), input: proxy.requests.at(-1)?.body.input };
}

describe("the Python SDK's", () => {
  for (const stream of ["True", "False"]) {
    it(`tool runner finishes a task, with a compaction on the way, with stream=${stream}`, withPython, async () => {
      const program = `
runner = client.beta.messages.tool_runner(**ASK, tools=[anthropic.beta_tool(double)], stream=${stream})
for n, reply in enumerate(runner):
    print((reply.get_final_message() if ${stream} else reply).stop_reason)
    if n == 2: runner.compact_before_next_turn()`;
      const { printed, input } = await run(program, ...[1, 2, 3].map(round), says("So far."), round(4), says("Done."));
      assertEquals(printed, ["tool_use", "tool_use", "tool_use", "compaction", "tool_use", "end_turn"]);
      assertEquals([input[0].content[0].text, input.at(-1)!.output], ["So far.", "8"]);
    });
  }

  it("asynchronous tool runner finishes a task, and keeps the reasoning", withPython, async () => {
    const program = `
@anthropic.beta_async_tool(name="double")
async def slow_double(n: int) -> str:
    return double(n)
async def main():
    async with anthropic.AsyncAnthropic() as client:
        print((await client.beta.messages.tool_runner(**ASK, tools=[slow_double]).until_done()).content[-1].text)
asyncio.run(main())`;
    const { printed, input } = await run(program, round(1), round(2), says("Done."));
    assertEquals(printed, ["Done."]);
    assertEquals(input.flatMap((item) => item.output ?? item.encrypted_content ?? []), [
      "sealed-1",
      "2",
      "sealed-2",
      "4",
    ]);
  });

  it("stream, parse and thread give their replies", withPython, async () => {
    const program = `
with client.messages.stream(**ASK) as stream:
    print("".join(stream.text_stream), stream.get_final_message().usage.output_tokens_details.thinking_tokens)
class Answer(pydantic.BaseModel):
    sum: int
print(client.messages.parse(**ASK, output_format=Answer).parsed_output.sum)
thread = client.beta.messages.thread(model="gpt-5.5", max_tokens=1024)
for said in "12":
    print(thread.send({"role": "user", "content": said}).content[0].text)`;
    const { printed, input } = await run(program, ...["Hello there", '{"sum":4}', "A", "B"].map(says));
    assertEquals([printed, input.length], [["Hello there 163", "4", "A", "B"], 3]);
  });

  it("token counting and model paging work", withPython, async () => {
    const program = `
for api in client, client.beta:
    print(api.messages.count_tokens(model="gpt-5.5", messages=ASK["messages"]).input_tokens)
    print([model.id for model in api.models.list()] == [model.id for model in api.models.list(limit=99).data])`;
    assertEquals((await run(program)).printed, ["5", "True", "5", "True"]);
  });
});
