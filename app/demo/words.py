"""What the simulated books are about, and what people type when they care about it."""

# For each genre, its topics as (English, Japanese).
GENRES = {
    "Cooking": [("ramen", "ラーメン"), ("bread", "パン作り"), ("curry", "カレー")],
    "Mystery": [("detective", "探偵"), ("alibi", "アリバイ"), ("locked room", "密室")],
    "Science": [("galaxy", "銀河"), ("dinosaur", "恐竜"), ("volcano", "火山")],
    "Travel": [("hot spring", "温泉"), ("night train", "夜行列車"), ("island", "離島")],
    "Sport": [("baseball", "野球"), ("marathon", "マラソン"), ("judo", "柔道")],
    "History": [("samurai", "侍"), ("castle", "お城"), ("silk road", "シルクロード")],
    "Fantasy": [("dragon", "ドラゴン"), ("wizard", "魔法使い"), ("labyrinth", "迷宮")],
    "Romance": [("first love", "初恋"), ("wedding", "結婚式"), ("love letter", "恋文")],
    "Pets": [("kitten", "子猫"), ("puppy", "子犬"), ("goldfish", "金魚")],
    "Music": [("piano", "ピアノ"), ("jazz", "ジャズ"), ("guitar", "ギター")],
}
TOPICS_PER_GENRE = 3

# Searches that say nothing about taste in books.
ERRANDS = [
    ("weather", "天気"),
    ("bus times", "バス 時刻"),
    ("news", "ニュース"),
    ("dentist", "歯医者"),
    ("parcel", "宅配便"),
    ("parking", "駐車場"),
]

PHRASES = [
    ("{}", "{}"),
    ("best {}", "{} おすすめ"),
    ("{} ranking", "{} ランキング"),
    ("{} blog", "{} ブログ"),
    ("{} video", "{} 動画"),
    ("{} photos", "{} 写真"),
    ("{} today", "今日 {}"),
    ("{} guide", "{} 入門"),
    ("what is {}", "{} とは"),
    ("{} tips", "{} コツ"),
    ("{} reviews", "{} 口コミ"),
    ("new {}", "{} 最新"),
]

# What people buy again and again: its title, its price, and the days that it lasts.
SUPPLIES = [
    ("Reading Room Coffee Beans", 900, 7),
    ("Green Tea for Late Chapters", 600, 10),
    ("Pocket Notebook", 400, 14),
    ("Fountain Pen Ink", 700, 21),
]

TITLES = ["The {} Diaries", "A Year of the {}", "Beyond the {}", "The Last {}", "{} at Dawn"]
