// Uses a broker through a client generated from openapi.yaml: node build/main.js SCENARIO URL
import assert from "node:assert/strict";
import createClient from "openapi-fetch";
import type { components, paths } from "./build/keelmq.js";

const [scenario, baseUrl] = process.argv.slice(2);
const token = process.env.KEELMQ_TOKEN;
const client = createClient<paths>({ baseUrl, headers: token ? { Authorization: `Bearer ${token}` } : {} });

const topic = "orders";
const text = Buffer.from("größe: 42 ✓\r\n");
const binary = Buffer.from([0xff, 0x00, 0xfe]);

// By default openapi-fetch would send the body as JSON, so it gets the bytes by a serializer.
function publish(bytes: Buffer, contentType: string, idempotencyKey: string, timeout?: string) {
  return client.POST("/v1/topics/{topic}/messages", {
    params: { path: { topic }, query: { timeout }, header: { "Idempotency-Key": idempotencyKey } },
    headers: { "Content-Type": contentType },
    body: "",
    bodySerializer: () => new Uint8Array(bytes),
  });
}

function bytesOf(message: components["schemas"]["Message"]): Buffer {
  return Buffer.from(message.body, message.encoding === "base64" ? "base64" : "utf8");
}

function must<T>(reply: { data?: T; error?: components["schemas"]["Problem"] }): T {
  assert.ok(reply.data, JSON.stringify(reply.error));
  return reply.data;
}

async function publishAndFetch() {
  assert.equal(must(await publish(text, "text/plain", "text")).offset, 0);
  assert.equal(must(await publish(binary, "image/png", "binary")).offset, 1);
  const { messages } = must(await client.GET("/v1/topics/{topic}/messages", { params: { path: { topic } } }));
  assert.deepEqual(messages.map(bytesOf), [text, binary]);
  assert.deepEqual(messages.map((m) => m.content_type), ["text/plain", "image/png"]);
}

async function work() {
  const path = { topic, group: "billing" };
  const receive = async () =>
    must(await client.POST("/v1/topics/{topic}/groups/{group}/receive", { params: { path, query: { wait: "30s" } } })).messages[0];
  const ack = async (receipt: string) =>
    must(await client.POST("/v1/topics/{topic}/groups/{group}/ack", { params: { path }, body: { receipts: [receipt] } }));

  const [first, second] = [await receive(), await receive()];
  assert.ok(first && second);
  assert.deepEqual([first, second].map(bytesOf), [text, binary]);
  assert.deepEqual(await ack(first.receipt), { applied: 1, stale: [] });
  const nack = { receipts: [second.receipt], delay: "0", reason: "not yet" };
  must(await client.POST("/v1/topics/{topic}/groups/{group}/nack", { params: { path }, body: nack }));

  const again = await receive();
  assert.ok(again);
  assert.deepEqual([again.offset, again.attempt], [1, 2]);
  await ack(again.receipt);
  const group = must(await client.GET("/v1/topics/{topic}/groups/{group}", { params: { path } }));
  assert.deepEqual([group.ready, group.leased, group.retrying, group.dead], [0, 0, 0, 0]);
}

async function flushTimeout() {
  const { error } = await publish(text, "text/plain", "slow", "20ms");
  assert.ok(error);
  assert.deepEqual([error.code, error.outcome, error.queue, error.offset], ["FLUSH_DISK_TIMEOUT", "unknown", 0, 0]);
  // @ts-expect-error: the error is typed, so a field that it lacks does not compile.
  assert.equal(error.receipt, undefined);
  const repeat = must(await publish(text, "text/plain", "slow", "30s"));
  assert.deepEqual([repeat.offset, repeat.duplicate, repeat.durable], [0, true, true]);
}

if (scenario === "round-trip") {
  await publishAndFetch();
  await work();
} else {
  assert.equal(scenario, "flush-timeout");
  await flushTimeout();
}
