development:
  adapter: postgresql
