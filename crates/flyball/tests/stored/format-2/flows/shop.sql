-- The row with the id 3 has yet to be committed.
create table orders (id integer primary key, placed timestamp);
insert into orders values (1, '2001-01-01T00:00:01Z'), (2, '2001-01-01T00:00:02Z'), (4, '2001-01-01T00:00:04Z');
