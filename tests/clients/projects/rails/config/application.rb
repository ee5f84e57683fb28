# frozen_string_literal: true

require 'logger'
require 'rails'
require 'active_record/railtie'

module Shop
  # Only Active Record, which finds its database through DATABASE_URL.
  class Application < Rails::Application
    config.root = File.expand_path('..', __dir__)
    config.eager_load = false
    # The manual's lines go here.
  end
end
