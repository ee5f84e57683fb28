import assert from "node:assert/strict";
import pg from "pg";

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });

async function arrivesExactly(value, table) {
  const { rows } = await pool.query(`SELECT ${value} AS id, id::text AS stored FROM ${table}`);
  return JSON.parse(JSON.stringify(rows)).every(({ id, stored }) => String(id) === stored);
}

assert(!(await arrivesExactly("to_jsonb(id)", "orders")));
assert(await arrivesExactly("id", "orders"));
assert(await arrivesExactly("to_jsonb(id::text)", "orders"));
assert(await arrivesExactly("to_jsonb(id)", "events"));
await pool.end();
