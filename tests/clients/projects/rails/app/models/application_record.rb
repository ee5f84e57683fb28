# frozen_string_literal: true

# What all models share.
class ApplicationRecord < ActiveRecord::Base
  self.abstract_class = true

  # The manual's lines go here.
end
