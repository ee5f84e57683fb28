#!/bin/sh
# Runs Prisma's command line so that it neither downloads its native engines nor looks for updates.
export PRISMA_SCHEMA_ENGINE_BINARY=/bin/false PRISMA_QUERY_ENGINE_LIBRARY=/bin/false
export CHECKPOINT_DISABLE=1
exec node_modules/.bin/prisma "$@"
