/* global key, snowflake */
/* eslint no-unused-vars: ["error", { "varsIgnorePattern": "^(sql|customType)$" }] */
import { relations, sql } from "drizzle-orm";
import { customType, pgTable, text } from "drizzle-orm/pg-core";

// The manual's lines go here.

export const orders = pgTable("orders", { id: key(), customer: text("customer") });
export const lines = pgTable("lines", {
  id: key(),
  orderId: snowflake("order_id").notNull().references(() => orders.id),
});

export const orderRelations = relations(orders, ({ many }) => ({ lines: many(lines) }));
export const lineRelations = relations(lines, ({ one }) => ({
  order: one(orders, { fields: [lines.orderId], references: [orders.id] }),
}));
