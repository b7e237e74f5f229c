# The bundled suite: three ways to triage the bundled tickets, with no key and no network.
format: 1
name: Bundled triage suite
tickets: bundled
workflow: triage
columns: [amount, sender_verified]
labels:
  technical: Something is broken, slow or failing, or the customer asks how to make it work
  account: Sign-in, profile, plan, seats, invoices, payment method, export or deletion
  refund: The customer wants money back, disputes a charge, or complains and demands redress
  feedback: Praise, an opinion or a suggestion, with nothing to fix or repay
  out_of_scope: Spam, sales pitches, job applications, auto-replies, or another company's business
routes:
  technical: engineering
  account: accounts
  refund: refund
  feedback: product
out_of_scope: out_of_scope
costs: {human: 1.0, error: 5.0}
candidates:
  - model: keywords
    rules:
      technical: [error, crash, bug, broken, sync, slow, fail, stuck, not working, api,
                  报错, 闪退, 崩溃, 同步, 失败, 打不开, 连不上, 卡]
      account: [password, login, log in, sign in, account, invoice, 2fa, seat, plan,
                密码, 登录, 账号, 发票, 验证码, 注销, 套餐]
      refund: [refund, money back, charged, return, complaint, compensat,
               退款, 退钱, 退货, 扣费, 投诉, 赔]
      feedback: [love, suggest, great, would be nice, wish, idea, 建议, 希望, 好用, 喜欢]
      out_of_scope: [seo, resume, partnership, out of office, unsubscribe, 简历, 合作, 推广, 自动回复]
  - model: baseline
  - model: mock
    accuracy: 0.88
    overconfidence: 0.2
    confusable: [[technical, account], [refund, account], [feedback, technical]]
    malformed: 0.02
