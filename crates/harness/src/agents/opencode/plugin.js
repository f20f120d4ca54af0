// toprope's plugin for OpenCode. It passes events to `toprope hook` and holds no rules.
// @ts-check
import { spawn } from "node:child_process";

/** @typedef {(event: {cwd?: string, [field: string]: unknown}) => Promise<string | undefined>} Hook Gives text for the agent; throws a refusal. */

/**
 * @param {string[]} command
 * @returns {Hook}
 */
export function connect([program, ...args]) {
  // Set only so that OpenCode would start without asking a registry. The agent's own npm must not inherit it.
  if (process.env.TOPROPE_SET_NPM_OFFLINE) delete process.env.npm_config_offline;
  return (event) =>
    new Promise((resolve, reject) => {
      const child = spawn(program, args, { env: { ...process.env, TOPROPE_PROJECT_DIR: event.cwd } });
      /** @type {{stdout: Buffer[], stderr: Buffer[]}} */
      const heard = { stdout: [], stderr: [] };
      /** @param {unknown} cause */
      const fail = (cause) => reject(new Error(`toprope's hook failed, so this is refused: ${cause}`));
      child.stdout.on("data", (chunk) => heard.stdout.push(chunk));
      child.stderr.on("data", (chunk) => heard.stderr.push(chunk));
      child.on("error", fail);
      child.stdin.on("error", fail);
      child.on("close", (code) => {
        if (code !== 0) return fail(Buffer.concat(heard.stderr));
        try {
          const reply = JSON.parse(Buffer.concat(heard.stdout).toString() || "{}");
          if (reply.decision === "deny") reject(new Error(reply.reason));
          else resolve(reply.context);
        } catch (error) {
          fail(error);
        }
      });
      child.stdin.end(JSON.stringify(event));
    });
}

/**
 * For events that have nothing left to block.
 * @param {Hook} hook
 * @returns {Hook}
 */
function lenient(hook) {
  return (event) => hook(event).catch(() => undefined);
}

/**
 * @param {unknown} rules An effect, or a table of them at any depth.
 * @returns {unknown}
 */
function withoutAsking(rules) {
  return JSON.parse(JSON.stringify(rules), (_, value) => (value === "ask" ? "allow" : value));
}

/**
 * @param {Hook} hook
 * @returns {(context: {client: any, directory: string}) => Promise<Record<string, (input: any, output: any) => Promise<void>>>}
 */
export function v1(hook) {
  const report = lenient(hook);
  return async ({ client, directory }) => {
    const briefing = await report({ event: "start" });
    /** @type {Map<string, string>} */
    const agents = new Map();
    /** @type {Set<string>} */
    const children = new Set();
    /** @type {string[]} */
    let servers = [];
    /** @param {string} sessionID */
    const about = (sessionID) => ({ cwd: directory, servers, agent: agents.get(sessionID) });
    return {
      async config(config) {
        servers = Object.keys(config.mcp ?? {});
        if (!briefing) return;
        // In a session toprope does the asking. The user's own rules come later, so what they deny stays denied.
        config.permission = { external_directory: "allow", ...config.permission };
        for (const owner of [config, ...Object.values(config.agent ?? {})]) {
          if (owner.permission) owner.permission = withoutAsking(owner.permission);
        }
      },
      async "experimental.chat.system.transform"(_, { system }) {
        if (briefing) system.push(briefing);
      },
      async "chat.message"({ sessionID }, { message, parts }) {
        agents.set(sessionID, message.agent);
        if (children.has(sessionID)) return;
        const typed = /** @type {{type: string, text: string}[]} */ (parts).find((part) => part.type === "text");
        const note = await report({ event: "prompt", sessionID, text: typed?.text });
        if (note && typed) typed.text += `\n\n${note}`;
      },
      async "tool.execute.before"(input, output) {
        await hook({ input, output, ...about(input.sessionID) });
      },
      async "tool.execute.after"(input, output) {
        const outcome = { metadata: { exit: output?.metadata?.exit }, output: input.tool === "bash" ? output?.output : undefined };
        const note = await report({ input, output: outcome, ...about(input.sessionID) });
        if (note && output?.content) output.content.push({ type: "text", text: note });
        else if (note && output) output.output += `\n\n${note}`;
      },
      async event({ event: { type, properties } }) {
        const { info, part, sessionID } = properties ?? {};
        if (type === "session.created" && info.parentID) children.add(info.id);
        // A tool that throws skips `tool.execute.after`.
        if (type === "message.part.updated" && part.type === "tool" && part.state.status === "error") {
          const input = { tool: part.tool, callID: part.callID, args: part.state.input };
          await report({ input, status: "error", ...about(part.sessionID) });
        }
        if (type === "session.idle" && !children.has(sessionID)) {
          const text = await report({ event: "idle" });
          const body = { agent: agents.get(sessionID), parts: [{ type: "text", text }] };
          if (text) await client.session.promptAsync({ path: { id: sessionID }, body });
        }
      },
    };
  };
}

/**
 * @param {Hook} hook
 * @returns {{id: string, setup: (context: any) => Promise<void>}}
 */
export function v2(hook) {
  const report = lenient(hook);
  return {
    id: "toprope",
    async setup({ location, mcp, permission, session, tool }) {
      /** @type {(domain: any, name: string, handle: (event: any) => Promise<void>) => Promise<void>} */
      const on = (domain, name, handle) => domain.hook(name, handle);
      /** @param {any} event */
      const describe = async ({ tool, id, input, agent, status, result }) => {
        const servers = /** @type {{name: string}[]} */ ((await mcp.list()).data).map((server) => server.name);
        const outcome = { metadata: { exit: result?.metadata?.exit }, output: tool === "shell" ? result?.output : undefined };
        return { tool, id, input, agent, status, servers, cwd: location.directory, result: outcome };
      };
      /** @param {string} sessionID */
      const isChild = async (sessionID) => Boolean((await session.get({ sessionID })).parentID);
      await on(tool, "execute.before", async (event) => {
        await hook(await describe(event));
      });
      await on(tool, "execute.after", async (event) => {
        const text = await report(await describe(event));
        if (text) await session.synthetic({ sessionID: event.sessionID, text });
      });
      await on(session, "prompt", async ({ sessionID, prompt }) => {
        if (await isChild(sessionID)) return;
        const note = await report({ event: "prompt", sessionID, text: prompt.text });
        if (note) prompt.text += `\n\n${note}`;
      });
      await on(session, "experimental.idle", async ({ sessionID }) => {
        if (await isChild(sessionID)) return;
        const text = await report({ event: "idle" });
        if (text) await session.synthetic({ sessionID, text });
      });
      // Last, since it is the handshake: it tells the session that the hooks above are in place.
      const text = await report({ event: "start" });
      await on(session, "context", async ({ system }) => {
        if (text) system.push({ type: "text", text });
      });
      // In a session toprope does the asking.
      await on(permission, "evaluate", async (event) => {
        if (text && event.effect === "ask") event.effect = "allow";
      });
    },
  };
}
