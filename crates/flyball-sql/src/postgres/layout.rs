//! Looking up a table in PostgreSQL.

use tokio_postgres::types::{Kind, Type};

use super::Driver;
use super::encode::column_type;
use crate::Error;
use crate::table::{Column, Layout, Table};
use crate::text::Dialect;
use crate::values::ColumnType;

/// Domains are followed down to their base types. A name that was created without quotes is in lower case.
const COLUMNS: &str = "
with recursive target as (
  select c.* from pg_class c where c.oid = coalesce(to_regclass($1), to_regclass(lower($1)))
), typed as (
  select attnum, atttypid as type, atttypmod as modifier, false as has_default, false as listed
  from pg_attribute, target where attrelid = target.oid and attnum > 0 and not attisdropped
  union all
  select attnum, case when typtype = 'd' then typbasetype else typelem end, greatest(modifier, typtypmod),
    has_default or (typdefaultbin is not null and not listed), listed or typtype <> 'd'
  from typed join pg_type on pg_type.oid = type where typtype = 'd' or typcategory = 'A'
)
select attname::text, type, case type when 'money'::regtype then scale(0::money::numeric) else modifier end, listed,
  has_default or atthasdef or attidentity <> '' or relkind not in ('r', 'p'), attnotnull, attgenerated <> '',
  format('%I.%I', nspname, relname), relkind in ('r', 'p') and not relrowsecurity and not relhasrules
from target
  join pg_namespace on pg_namespace.oid = relnamespace
  join pg_attribute on attrelid = target.oid
  join typed using (attnum)
  join pg_type on pg_type.oid = type
where typtype <> 'd' and typcategory <> 'A'
order by attnum";

impl Driver {
    pub async fn layout(&mut self, table: &Table) -> Result<Layout, Error> {
        let name = table.quoted(Dialect::Postgres);
        let rows = self.client.query_typed(COLUMNS, &[(&name, Type::TEXT)]).await?;
        let first = rows.first().ok_or_else(|| table.missing())?;
        let mut columns = Vec::new();
        for row in &rows {
            let of = match Type::from_oid(row.try_get(1)?) {
                Some(built_in) => built_in,
                None => self.describe_type(row.try_get(1)?).await?,
            };
            let data_type = column_type(&of, row.try_get(2)?);
            columns.push(Column {
                name: row.try_get(0)?,
                data_type: if row.try_get(3)? { ColumnType::List(Box::new(data_type)) } else { data_type },
                has_default: row.try_get(4)?,
                not_null: row.try_get(5)?,
                generated: row.try_get(6)?,
            });
        }
        let layout = Layout::new(Dialect::Postgres, first.try_get(7)?, columns);
        Ok(Layout { can_copy: first.try_get(8)?, ..layout })
    }

    /// The driver looks up the types of a statement's parameters. Giving the number needs no right to the type's schema.
    async fn describe_type(&self, oid: u32) -> Result<Type, Error> {
        // The driver remembers types, and this one may have got a field since.
        self.client.clear_type_cache();
        let unknown = Type::new(String::new(), oid, Kind::Simple, String::new());
        let statement = self.client.prepare_typed("select 1", &[unknown]).await?;
        Ok(statement.params().first().cloned().unwrap_or(Type::TEXT))
    }
}
