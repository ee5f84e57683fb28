import "./exact-json.js";
import { eq } from "drizzle-orm";
import { drizzle } from "drizzle-orm/node-postgres";
import * as schema from "./schema.js";

const { orders, lines } = schema;
const db = drizzle(process.env.DATABASE_URL, { schema });

const [{ id }] = await db.insert(orders).values({ customer: "tea shop" }).returning();
await db.insert(lines).values([{ orderId: id }, { orderId: id }]);
const order = await db.query.orders.findFirst({ where: eq(orders.id, id), with: { lines: true } });
console.log(JSON.stringify(order));
await db.$client.end();
