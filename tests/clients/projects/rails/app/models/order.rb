# frozen_string_literal: true

# What a customer bought.
class Order < ApplicationRecord
  has_many :lines
end
