import assert from "node:assert/strict";
import source, { Order } from "./data-source.js";

const orders = (await source.initialize()).getRepository(Order);

const commands = {
  seed: () => orders.save({ customer: "seed", lines: [{}] }),

  async insert() {
    const order = await orders.save(orders.create({ customer: "tea shop", lines: [{}, {}] }));
    console.log(order.id, ...order.lines.map((line) => line.id));
    const bulk = Array.from({ length: 500 }, (_, number) => ({ customer: `bulk ${number}` }));
    await orders.insert(bulk);
    assert.equal((await orders.findOneBy({ id: bulk[499].id })).customer, "bulk 499");
  },

  async show(id) {
    console.log(JSON.stringify(await orders.findOne({ where: { id }, relations: { lines: true } })));
  },
};

await commands[process.argv[2]](process.argv[3]);
await source.destroy();
