import assert from "node:assert/strict";
import { PrismaPg } from "@prisma/adapter-pg";
import { PrismaClient } from "./client/index.js";

// The manual's lines go here.

const adapter = new PrismaPg({ connectionString: process.env.DATABASE_URL });
const prisma = new PrismaClient({ adapter });
const include = { lines: true };

const commands = {
  seed: () => prisma.orders.create({ data: { customer: "seed", lines: { create: {} } } }),

  async insert() {
    const data = { customer: "tea shop", lines: { create: [{}, {}] } };
    const order = await prisma.orders.create({ data, include });
    console.log([order, ...order.lines].map((row) => row.id).join(" "));
    const bulk = Array.from({ length: 500 }, (_, number) => ({ customer: `bulk ${number}` }));
    const { id } = (await prisma.orders.createManyAndReturn({ data: bulk }))[499];
    assert.equal((await prisma.orders.findUnique({ where: { id } })).customer, "bulk 499");
  },

  async show(id) {
    const order = await prisma.orders.findUnique({ where: { id: BigInt(id) }, include });
    console.log(JSON.stringify(order));
  },
};

await commands[process.argv[2]](process.argv[3]);
await prisma.$disconnect();
