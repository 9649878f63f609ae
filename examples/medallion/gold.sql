-- Totals by shop, kept up from silver's change feed: a row's old form counts against them.
merge into target
using (
    select shop, sum(weight) as orders, sum(weight * coalesce(amount, 0)) as revenue
    from (
        select *, case when _change_type in ('insert', 'update_postimage') then 1 else -1 end as weight
        from source
    )
    group by shop
) as change
on target.shop is not distinct from change.shop
when matched and target.orders + change.orders = 0 then delete
when matched then update set
    orders = target.orders + change.orders, revenue = target.revenue + change.revenue
when not matched and change.orders > 0 then insert *
