# PostgreSQL's official image with snowflake_id in it. See docs/installing.md.
ARG PG_MAJOR=18
# Any image with Debian's PostgreSQL of that version, on Debian 12 or later.
ARG BASE=postgres:${PG_MAJOR}-bookworm

FROM postgres:${PG_MAJOR}-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends make
WORKDIR /source
COPY . .
# This installs the compiler and the headers too. The image sets PG_MAJOR.
RUN make install PG_CONFIG="/usr/lib/postgresql/$PG_MAJOR/bin/pg_config" DESTDIR=/installed

FROM ${BASE}
COPY --from=build /installed/ /
