# frozen_string_literal: true

# Installs the extension, and makes both tables.
class CreateOrders < ActiveRecord::Migration[6.1]
  def up
    execute File.read('install.sql')
    # The manual's lines go here.
    add_column :orders, :customer, :text
    create_table :lines, id: :bigint, default: -> { 'ids.snowflake_id()' } do |table|
      table.references :order, null: false, foreign_key: true
    end
  end
end
