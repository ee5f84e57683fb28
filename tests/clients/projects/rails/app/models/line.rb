# frozen_string_literal: true

# One item of an order.
class Line < ApplicationRecord
  belongs_to :order
end
