import { Column, DataSource, Entity, JoinColumn, ManyToOne, OneToMany } from "typeorm";
import { Keyed } from "./keyed.js";

export class Order extends Keyed {}
export class Line extends Keyed {}

// JavaScript has no syntax for decorators, so they are called as functions.
Column("text")(Order.prototype, "customer");
OneToMany(() => Line, "order", { cascade: true })(Order.prototype, "lines");
Entity("orders")(Order);
ManyToOne(() => Order, "lines", { nullable: false })(Line.prototype, "order");
JoinColumn({ name: "order_id" })(Line.prototype, "order");
Entity("lines")(Line);

export default new DataSource({
  type: "postgres",
  url: process.env.DATABASE_URL,
  entities: [Order, Line],
  migrations: ["migrations/*.js"],
});
