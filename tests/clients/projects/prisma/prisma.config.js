import { PrismaPg } from "@prisma/adapter-pg";
import { ColumnTypeEnum } from "@prisma/driver-adapter-utils";
import pg from "pg";

// The adapter refuses some types that the schema engine reads from PostgreSQL's catalog, so the
// engine's queries get a mapping for them here. The application does not need it.
const [CHAR, NAME, TEXT, NAME_ARRAY, TEXT_ARRAY] = [18, 19, 25, 1003, 1009];
const STAND_INS = { [CHAR]: TEXT, [NAME]: TEXT, [NAME_ARRAY]: TEXT_ARRAY };
pg.types.setTypeParser(NAME_ARRAY, pg.types.getTypeParser(TEXT_ARRAY));

function readCatalogTypes(adapter) {
  const { performIO, queryRaw } = adapter;
  adapter.queryRaw = async (query) => {
    const { fields, rows } = await performIO.call(adapter, query);
    const known = fields.map(({ name, dataTypeID }) => ({
      name,
      dataTypeID: STAND_INS[dataTypeID] ?? dataTypeID,
    }));
    const result = await queryRaw.call({ performIO: () => ({ fields: known, rows }) }, query);
    result.columnTypes = result.columnTypes.map((type, at) =>
      fields[at].dataTypeID === CHAR ? ColumnTypeEnum.Character : type,
    );
    return result;
  };
  return adapter;
}

class SchemaEngineAdapter extends PrismaPg {
  async connect() {
    return readCatalogTypes(await super.connect());
  }
}

// This picks the WebAssembly build of the schema engine, which is part of the npm package.
export default {
  experimental: { adapter: true },
  engine: "js",
  adapter: async () => new SchemaEngineAdapter({ connectionString: process.env.DATABASE_URL }),
  schema: "schema.prisma",
};
