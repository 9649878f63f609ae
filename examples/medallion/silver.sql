-- One clean row for each order: its highest revision, however late or often that arrives.
merge into target
using (
    select id, revision, lower(trim(shop)) as shop, try_cast(trim(amount) as decimal(10, 2)) as amount
    from (
        select *, row_number() over (partition by id order by revision desc) as place
        from source
        where id is not null
    )
    where place = 1
) as new
on target.id = new.id
when matched and new.revision > target.revision then update set *
when not matched then insert *
